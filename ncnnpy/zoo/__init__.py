"""Pretrained models by name: fetched from Hugging Face, converted to ncnn's format and kept in the user's cache."""
