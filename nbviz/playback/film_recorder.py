"""What a replay needs besides the actions: an episode's frames, and the numbers in its infos."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from nbviz.core.arrays import Floats, Pixels
from nbviz.core.envinfo import EnvInfo
from nbviz.core.episode import Clip, Drawing, Episode, Views
from nbviz.core.protocols import Policy
from nbviz.display.clips import ClipRecorder, reduction
from nbviz.envs import frames, normalization
from nbviz.envs.api import AnyEnv, spaces_of
from nbviz.envs.games import WholeGames, whole_games
from nbviz.envs.library import Env
from nbviz.envs.making import drawing_mode
from nbviz.envs.recipe import EnvRecipe
from nbviz.envs.start_state import has_normalizer_of
from nbviz.envs.traits import traits_of
from nbviz.envs.views import View
from nbviz.playback.data import Progress
from nbviz.playback.pasts import pasts
from nbviz.playback.pictures import has_image, has_text
from nbviz.playback.saliency import Saliency
from nbviz.playback.view_recorder import ViewRecorder
from nbviz.policies.inspection import inspector_for
from nbviz.rollout.recorder import InfoLog
from nbviz.rollout.repeat import Diverged, repeat

_MOST_FRAMES = 3_000
"""Of an episode whose length is known beforehand."""
_LONG = 1_000
_LONG_BYTES = 1_100_000
"""What the clip of an episode of over ``_LONG`` steps may take. Five fit in a cell."""
_SAMPLE_FRAMES = 25
RENDERS_NOTHING = "This env renders nothing."


@dataclass(frozen=True)
class FilmOptions:
    infos: tuple[str, ...] = ()
    """Entries of ``info`` to keep, however many others there are."""
    needs_infos: bool = field(default=False, compare=False)
    """Whether a stored episode is to be played again for them, even with no frames to get."""
    fps: float | None = None
    """Steps a second; by default the env's own rate."""
    stride: int | None = None
    """Steps per frame. With none, a long stored episode gets a plan."""
    side: int | None = None
    observation: bool = False
    saliency: bool = False
    frame_stack: int = 1
    """How many observations the policy was given at once, where there is no policy to ask."""


@dataclass(frozen=True, eq=False)
class Film:
    """What filming adds to an episode."""

    clip: Clip | None
    infos: dict[str, Floats]
    views: Views
    why_no_frames: str | None

    @property
    def bytes(self) -> int:
        clips = filter(None, (self.clip, *self.views.clips.values()))
        size = sum(len(clip.video) + sum(map(len, set(clip.texts))) for clip in clips)
        size += self.views.inputs.rows.nbytes if self.views.inputs else 0
        size += len(self.views.drawing.png) if isinstance(self.views.drawing, Drawing) else 0
        return size + sum(column.nbytes for column in self.infos.values())

    @classmethod
    def of(cls, episode: Episode) -> Film:
        return cls(episode.clip, episode.info_columns, episode.views, episode.why_no_frames)

    def add_to(self, episode: Episode) -> None:
        episode.clip = self.clip
        episode.info_columns = self.infos
        episode.views = self.views
        episode.why_no_frames = self.why_no_frames

    def added_to(self, episode: Episode) -> Episode:
        filmed = copy.copy(episode)
        self.add_to(filmed)
        return filmed


class FilmRecorder:
    """Call ``add`` after the reset and after each step, and ``finish`` with the finished episode.

    An env that renders nothing is filmed through its observations, if they hold an image.

    Args:
        env: A single env.
        render: Gives the frame now, where the caller has it already.
        policy: The one that plays, if any does.
    """

    def __init__(
        self,
        env: Env,
        options: FilmOptions | None = None,
        *,
        render: Callable[[], Pixels | str | None] | None = None,
        policy: Policy | None = None,
    ) -> None:
        options = options or FilmOptions()
        self._render = render or (lambda: frames.render(env))
        self._infos = InfoLog(options.infos)
        self._undone = _undone(env)
        self._stride = options.stride or 1
        self._step = -1
        fps = options.fps or env.metadata.get("render_fps") or EnvInfo.fps
        self._recorder = ClipRecorder(fps, options.side, self._stride)
        self._views = ViewRecorder(
            lambda: ClipRecorder(fps, options.side, self._stride),
            inspector_for(policy, env, options.frame_stack),
            shows_input=options.observation,
            saliency=Saliency(policy, env) if options.saliency else None,
        )
        if not frames.renders(env.render_mode):
            self._render = self._views.frame
            if not has_image(spaces_of(env)[0]):
                self._recorder.failure = why_no_frames(env)

    def add(self, info: object, observation: object) -> None:
        self._step += 1
        self._infos.add(info)
        self._views.add(observation)
        if self._step % self._stride == 0:
            self._record()

    def explain(self, action: object) -> None:
        """The action that was chosen on the newest observation."""
        self._views.explain(action, pictures=self._step % self._stride == 0)

    def film(self, steps: int) -> Film:
        if self._step % self._stride:  # The end is always shown.
            self._record()
        clip = self._recorder.finish()
        infos = self._infos.finish(steps + 1)
        views = replace(self._views.finish(), undone=self._undone)
        return Film(clip, infos, views, self._recorder.failure)

    def finish(self, episode: Episode) -> None:
        self.film(len(episode)).add_to(episode)

    def _record(self) -> None:
        self._recorder.record(self._render)
        self._views.record()


def _undone(env: Env) -> tuple[str, ...]:
    if not isinstance(env, WholeGames):
        return ()
    traits = traits_of(env.env)
    if not traits.shielded:
        return ()
    return tuple(dict.fromkeys(traits.reward_wrappers + traits.life_wrappers))


def film_again(
    recipe: EnvRecipe, episodes: Sequence[Episode], options: FilmOptions, progress: Progress
) -> Film:
    """Film the last of ``episodes`` from its actions, or raise ``Diverged``.

    The others came before it in its evaluation. This seeds the global generators.
    """
    *earlier, episode = episodes
    ways: list[tuple[Sequence[Episode], Callable[[Env], Env]]] = [((), whole_games)]
    if earlier:
        with recipe.open(may_step_own=True) as env:
            ways = [(past, whole_games) for past in pasts(env, earlier)]
    # A run folder may hold evaluations of single lives, or of clipped rewards.
    ways.append(((), lambda env: env))
    errors = []
    for past, as_played in ways:
        try:
            return _film(recipe, [*past, episode], options, progress, as_played)
        except Diverged as error:
            errors.append(error)
    raise errors[0]


def _film(
    recipe: EnvRecipe,
    episodes: Sequence[Episode],
    options: FilmOptions,
    progress: Progress,
    as_played: Callable[[Env], Env],
) -> Film:
    *earlier, episode = episodes
    saved = episode.normalization

    def film(chosen: FilmOptions, steps: int, report: Progress) -> Film:
        with recipe.open(may_step_own=True) as opened, _as_divergence():
            env = as_played(opened)
            # An env without the normalising wrapper shows the same frames, but other observations.
            fitting = normalization.fits(normalization.read(env), saved)
            checks = fitting or not saved
            if episode.start is not None:
                checks = has_normalizer_of(env, episode.start)
            with normalization.frozen(env, saved if fitting else ()):
                for before in earlier:
                    for _ in repeat(env, before, observations=False):
                        report(0.0)
                recorder = FilmRecorder(env, chosen)
                for track in repeat(env, episode, observations=checks):
                    recorder.add(track.info, track.observation)
                    if not track.length:
                        frames.pack_screen(opened)
                    report(track.length / (steps or 1))
                    track.over = track.length == steps
                return recorder.film(steps)

    if options.stride is None and len(episode) > _LONG:
        options = replace(options, stride=math.ceil(len(episode) / _MOST_FRAMES))
        for _ in range(2):  # The encoder gives more bytes to a frame that is shown for longer.
            steps = min((_SAMPLE_FRAMES - 1) * (options.stride or 1), len(episode))
            sample = film(options, steps, lambda _: progress(0.0))
            planned = _planned(options, sample.clip, len(episode))
            if planned == options:
                break
            options = planned
    return film(options, len(episode), progress)


@contextmanager
def _as_divergence() -> Iterator[None]:
    try:
        yield
    except Diverged:
        raise
    except Exception as error:
        raise Diverged(f"it raised {error!r:.200}") from error


def _planned(options: FilmOptions, sample: Clip | None, steps: int) -> FilmOptions:
    """Smaller frames, and then fewer, if the whole clip would be too large at the sample's rate."""
    if sample is None or not sample.video:
        return options
    excess = len(sample.video) / sample.frames * steps / sample.stride / _LONG_BYTES
    if excess <= 1:
        return options
    own = max(sample.width, sample.height)
    side, rest = reduction(own, excess) if options.side is None else (options.side, excess)
    return replace(options, side=side, stride=math.ceil(sample.stride * rest))


def is_worth_filming(env: AnyEnv) -> bool:
    """Whether playing an episode again shows more than its traces, with no options given."""
    space = spaces_of(env)[0]
    shows = has_image(space) or has_text(space) or isinstance(env.unwrapped, View)
    return frames.renders(env.render_mode) or (env.render_mode is None and shows)


def why_no_frames(env: Env) -> str:
    if mode := drawing_mode(env):
        return f'This env gave no frames. Make it with render_mode="{mode}", or pass its id.'
    return RENDERS_NOTHING
