"""Pictures from models with several inputs, such as the frame between two others."""
