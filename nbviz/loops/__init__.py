"""Where events come from: a training, a watched env, an evaluation or a play."""
