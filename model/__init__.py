"""Text preparation, the MHLSTM, its training, and the labeler that serves it."""
