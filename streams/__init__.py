"""The context windows, and the two runners that move tweets through them."""
