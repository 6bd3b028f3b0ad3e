"""Caching, checkpoints and resource profiles."""

from __future__ import annotations

from vonk._typing import T_co
from vonk.rdd._base import Base
from vonk.storagelevel import StorageLevel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from typing_extensions import Self

    from vonk.resource import ResourceProfile

_MOST_COPIES = 39


def _refuse(message: str) -> NoReturn:
    from vonk.errors import VonkError

    raise VonkError(message)


def _with_disk(level: StorageLevel) -> StorageLevel:
    return StorageLevel(True, level.useMemory, False, level.deserialized, level.replication)


class Storage(Base[T_co]):
    is_cached = False
    is_checkpointed = False
    has_resource_profile = False

    def cache(self) -> Self:
        """Keeps each partition in memory once it has been computed."""
        return self.persist(StorageLevel.MEMORY_ONLY)

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_ONLY) -> Self:
        """Keeps each partition once it has been computed. To change levels, unpersist first."""
        if not isinstance(storageLevel, StorageLevel):
            raise TypeError(f"expected a StorageLevel, not {type(storageLevel).__name__}")
        if not 1 <= storageLevel.replication <= _MOST_COPIES:
            raise ValueError(f"replication must be from 1 to {_MOST_COPIES}")
        dataset = self._dataset
        if dataset.checkpoint == "local":
            dataset.persist(_with_disk(storageLevel))
        elif dataset.level is None:
            if storageLevel.useMemory or storageLevel.useDisk:
                dataset.persist(storageLevel)
        elif dataset.level != storageLevel:
            _refuse(f"the RDD is already persisted as {dataset.level}; unpersist it first")
        self.is_cached = True
        return self

    def unpersist(self, blocking: bool = False) -> Self:
        """Removes the kept partitions, and stops keeping them."""
        if self._dataset.level:
            self._dataset.persist(None)
        self.is_cached = False
        return self

    def getStorageLevel(self) -> StorageLevel:
        return StorageLevel(*(self._dataset.level or StorageLevel.NONE)._fields())

    def checkpoint(self) -> None:
        """Has the next job save the RDD in the checkpoint folder, and then forget its lineage."""
        folder = self._dataset.engine.checkpoint_folder
        if folder is None:
            _refuse("checkpoint() needs a folder: call SparkContext.setCheckpointDir first")
        if not self._dataset.checkpoint:
            self._dataset.mark_checkpoint(folder)
        self.is_checkpointed = True

    def localCheckpoint(self) -> None:
        """Like `checkpoint`, but on the executors: faster, and lost if one of them is."""
        dataset = self._dataset
        if not dataset.cut_if_checkpointed() and dataset.checkpoint != "local":
            dataset.persist(_with_disk(dataset.level or StorageLevel.MEMORY_AND_DISK_DESER))
            dataset.mark_checkpoint(None)

    def isCheckpointed(self) -> bool:
        """Whether a checkpoint of either kind has been written."""
        return self._dataset.cut_if_checkpointed()

    def isLocallyCheckpointed(self) -> bool:
        """Whether `localCheckpoint` has been called."""
        return self._dataset.checkpoint == "local"

    def getCheckpointFile(self) -> str | None:
        """The folder that holds the checkpoint, once it has been written."""
        return self._dataset.checkpoint_path if self.isCheckpointed() else None

    def cleanShuffleDependencies(self, blocking: bool = False) -> None:
        """Frees the shuffle files behind the RDD. A later job that needs them makes them again."""
        self._dataset.discard_shuffles()

    def withResources(self, profile: ResourceProfile) -> Self:
        """Asks for the profile's resources for the stage that computes this RDD."""
        self._dataset.require(profile)
        self.has_resource_profile = True
        return self

    def getResourceProfile(self) -> ResourceProfile | None:
        return self._dataset.profile
