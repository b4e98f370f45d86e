"""What several families of layers share. No layer type is defined here."""
