"""What cameras add to footage and what they leave around it: light, noise, clocks and bars."""
