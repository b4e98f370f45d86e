"""A job whose frames keep their order: a video into a video, a folder or JSON lines, or pictures into a video.

The `reader` gets packets from a file, and frames from its `decoder`. `splicing` and `timing` put their times in order.
`conversion` makes a frame the picture that a player shows, by its `display`, and makes a result a frame again. The
`writer` encodes those with one of the `encoders`, beside the file's other `streams`. `job` joins these up, with a
thread for each of the `stages`.
"""
