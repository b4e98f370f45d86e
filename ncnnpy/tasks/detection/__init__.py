"""Tasks that find objects: boxes, and the masks, keypoints and angles that go with them. `heads` reads the outputs."""
