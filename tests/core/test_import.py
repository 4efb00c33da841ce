import subprocess
import sys

HEAVY = "torch pandas av stable_baselines3 tensorboard visdom ray matplotlib IPython ipywidgets"


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_importing_loads_nothing_heavy_and_the_public_functions_are_not_shadowed():
    done = python(
        "import sys, inspect, nbviz\n"
        f"print([name for name in {HEAVY.split()} if name in sys.modules])\n"
        "names = 'train play replay load compare follow'.split()\n"
        "print(all(inspect.isfunction(getattr(nbviz, name)) for name in names))"
    )
    assert done.stdout.split() == ["[]", "True"], done.stderr


def test_a_missing_extra_names_its_install_command():
    done = python("import sys; sys.modules['torch'] = None; import nbviz; nbviz.agents.PPO")
    assert done.stderr.splitlines()[-1].endswith('pip install ".[torch]"')
