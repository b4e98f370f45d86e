"""Looking into a model: what it is made of, whether it is right, and where its time goes."""
