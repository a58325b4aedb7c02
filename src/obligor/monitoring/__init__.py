"""Watch a card in use, recalibrate it, and compare it with its successor."""
