"""Marking DataFrames, views and tables as cached. `queries` fills a cache at its first use."""

from __future__ import annotations

import weakref

from pyspark.sql.connect import proto
from pyspark.sql.connect.proto import Relation

from vonk._sql import binding, plans
from vonk._sql.catalog import Catalog, Closed, Key
from vonk._sql.queries import Cache

_DEFAULT_LEVEL = {"use_disk": True, "use_memory": True, "deserialized": True, "replication": 1}
_NO_LEVEL = {"replication": 1}


class Caching:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._caches = catalog, catalog.queries.caches
        self._tables: set[Key] = set()  # Only noted: their files are read as quickly as a copy.

    def persist(self, relation: Relation, level: proto.StorageLevel | None) -> None:
        if relation.common.plan_id not in self._caches:
            self._catalog.queries.schema(relation)
            self._caches[relation.common.plan_id] = Cache(
                level or proto.StorageLevel(**_DEFAULT_LEVEL),
                weakref.WeakSet(source for _, source in binding.leaves(relation)),
            )

    def unpersist(self, relation: Relation) -> None:
        self._caches.pop(relation.common.plan_id, None)

    def level(self, relation: Relation) -> proto.StorageLevel:
        cache = self._caches.get(relation.common.plan_id)
        if cache is None and plans.kind(relation) == "subquery_alias":
            return self.level(relation.subquery_alias.input)
        return cache.level if cache else proto.StorageLevel(**_NO_LEVEL)

    def _view(self, key: Key) -> Relation | None:
        is_view = isinstance(self._catalog.home(key)[key], Closed)
        return self._catalog.plan_of(key).relation if is_view else None

    def cache_table(self, name: str, level: proto.StorageLevel | None) -> None:
        if view := self._view(key := self._catalog.key_of(name)):
            self.persist(view, level)
        else:
            self._tables.add(key)

    def uncache_table(self, name: str) -> None:
        if view := self._view(key := self._catalog.key_of(name)):
            self.unpersist(view)
        self._tables.discard(key)

    def is_cached(self, name: str) -> bool:
        view = self._view(key := self._catalog.key_of(name))
        return view.common.plan_id in self._caches if view else key in self._tables

    def clear(self) -> None:
        self._caches.clear()
        self._tables.clear()
