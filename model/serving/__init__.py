"""Labels batches of posts: the scorers, and the engines that run the network."""
