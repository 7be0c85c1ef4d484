"""Finding bouts in long recordings, and scoring them."""
