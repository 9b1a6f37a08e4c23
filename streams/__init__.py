"""The steps from a post to its alerts, and the two runners that move posts through them."""
