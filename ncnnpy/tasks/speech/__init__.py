"""Transcribing speech with the Whisper files of ncnn."""
