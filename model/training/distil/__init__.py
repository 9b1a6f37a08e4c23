"""The recipe of the default model: a transformer teaches the MHLSTM."""
