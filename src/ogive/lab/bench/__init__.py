"""Time ogive beside its peers: `grid` says what, `race` measures it, and `report` shows it."""
