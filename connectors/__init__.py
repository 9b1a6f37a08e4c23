"""Where tweets come from and where results go."""
