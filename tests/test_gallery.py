from ncnnpy.zoo.entries import entry
from tools.gallery import GALLERY, ROOT, commands, models


def test_the_readme_shows_what_its_commands_write_with_models_that_anyone_may_use():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert commands()
    for command in commands():
        _, _, model, picture, *_, output = command
        assert model in models(command)
        assert not any(part.caution for name in models(command) for part in entry(name).with_chain())
        assert (GALLERY / picture).is_file()
        assert f"](docs/gallery/{output})" in readme
