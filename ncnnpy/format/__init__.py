"""ncnn's files: the text and binary forms of the .param, and the weights in the .bin."""
