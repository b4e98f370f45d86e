"""Generating text with a language model in the layout of ncnn_llm."""
