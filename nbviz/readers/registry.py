"""The list of log formats."""

from nbviz.readers import evaluations, exports, monitor, recorder, tfevents, trainer_folder
from nbviz.readers.protocol import Reader

READERS: list[Reader] = [
    trainer_folder.TrainerReader(),
    monitor.MonitorReader(),
    exports.ProgressReader(),
    evaluations.EvaluationsReader(),
    recorder.RecorderReader(),
    tfevents.EventFileReader(),
    exports.ExportReader(),
]
"""In the order of reading: where two formats hold a series, the earlier has more digits."""
