"""What `import ncnn` finds in a child process. It puts `ncnnpy.compat` in its own place."""

from ncnnpy.compat.alias import install

install()
