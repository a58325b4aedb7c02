"""Edit a study's bins and selection, and see the card that `build` would then give."""
