"""Training HMCAN on cached features."""

from collections.abc import Mapping, Sequence

from dataset_scripts.corpus import Row
from modeling_hmcan.configuration_hmcan import LAYER_GROUPS, HMCANConfig
from modeling_hmcan.modeling_hmcan import HMCANModel
from modeling_shared.detector.standardize import Standardize

from .options import TrainingOptions
from .post_task import PostTask
from .starting import add_encoders, start_from


class HMCANTask(PostTask):
    model_type = HMCANConfig.model_type

    @staticmethod
    def build_model(rows: Sequence[Row], options: TrainingOptions) -> HMCANModel:
        """An HMCAN for the modalities that these rows have."""
        if options.init:
            return start_from(options, HMCANModel)
        config = HMCANConfig(**options.settings_for(HMCANConfig))
        config.views = [view for view in config.views if any(row.post().key(view) for row in rows)]
        add_encoders(config, options, LAYER_GROUPS)
        return HMCANModel(config)

    def standardizers(self) -> Mapping[str, Standardize]:
        return self.model.standardize
