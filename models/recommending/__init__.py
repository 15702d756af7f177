"""From a fitted model to the settings that give a wanted result, or are best to try next."""
