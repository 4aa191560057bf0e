import numpy as np
import tensorflow as tf

from tests.support.fourth_kind.model import CellCounter
from tfcount.counting import question_records
from tfcount.saving import model_folder
from tfcount.training.task import Group, Task


class CellCounterTask(Task):
    """Every batch, and dev, is the whole training set."""

    def __init__(self, inputs):
        super().__init__(inputs)
        self.model, records = CellCounter(inputs.config), list(question_records.read(inputs.train[0]))
        self.groups = [Group(self.model.head, inputs.config.learning_rate)]
        features, counts = zip(*((r.regions.features, r.questions[0].count) for r in records), strict=True)
        self.batch = {"features": np.array(features, "f"), "count": np.array(counts, "f")}

    def batches(self, first_step, part):
        return tf.data.Dataset.from_tensors(self.batch).repeat()

    def losses(self, batch):
        return {"loss": self.model.count_loss(self.model.head(batch["features"]), None, batch["count"])}

    def evaluate(self):
        return {"score": -float(np.mean(self.losses(self.batch)["loss"]))}

    def save_model(self, path):
        model_folder.save(self.model, path)
