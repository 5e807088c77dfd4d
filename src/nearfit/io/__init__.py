"""Tables, image folders and saved models."""
