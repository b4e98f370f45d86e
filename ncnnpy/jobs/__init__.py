"""Many inputs through one model: folders, video, several devices and a cluster. Nothing here is public.

A job finds its inputs (`finding`), gives each an output (`destination`), passes over the finished ones (`record`,
`lines`), and hands the rest to threads (`workers`) or to Dask's workers (`cluster`). `files` and `video` join these up.
"""
