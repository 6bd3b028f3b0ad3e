"""`spark.sql`. A query goes to Sail, and a command that concerns rows or files is carried out here.

No other command reaches Sail, which therefore never opens a path of the user's.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from pyspark.errors import ParseException
from pyspark.sql.connect.proto import Relation

from vonk._sql import plans, tables, tokens
from vonk._sql.binding import leaf
from vonk._sql.caching import Caching
from vonk._sql.catalog import Catalog, Closed
from vonk.errors import Unsupported

_NAME = r"(?P<name>(?:\w+|`[^`]+`)(?:\.(?:\w+|`[^`]+`))*)"
_QUERY = r"(?:\(|(?:SELECT|WITH|VALUES|FROM|TABLE)\b).*"
_INSERTED = rf"(?!\(\s*\w+\s*[,)]){_QUERY}"  # Not a list of columns.
_DATABASE = r"(?:CREATE|DROP) (?:DATABASE|SCHEMA|NAMESPACE)\b(?!.*\bLOCATION\b).*"
_ONLY_METADATA = rf"(?:SHOW|DESC|DESCRIBE|USE)\b(?!.*`[^`]*/).*|{_DATABASE}"
_OTHER_COMMANDS = (
    r"(ADD|ALTER|BEGIN|CALL|COMMENT|CREATE|DECLARE|DELETE|DESC|DESCRIBE|DROP|EXECUTE|EXPLAIN|INSERT"
    r"|LIST|LOAD|MERGE|MSCK|REFRESH|REPAIR|REPLACE|RESET|SET|SHOW|TRUNCATE|UPDATE)\b.*"
)


def _without_comments(text: str) -> str:
    kept = (" " if tokens.is_blank(token) else token for token in tokens.split(text))
    return "".join(kept).strip("; ")


class Statements:
    def __init__(self, catalog: Catalog, caching: Caching, settings: dict[str, str]) -> None:
        self._catalog, self._caching, self._settings = catalog, caching, settings

    def run(self, statement: Relation) -> Closed:
        """The plan of its result."""
        has_frames = statement.HasField("with_relations")
        text = _without_comments(
            (statement.with_relations.root if has_frames else statement).sql.query
        )

        def query(part: str) -> Closed:
            changed = plans.copy(statement)
            (changed.with_relations.root if has_frames else changed).sql.query = part
            return self._catalog.close_query(changed)

        for pattern, handle in _COMMANDS:
            if match := re.fullmatch(pattern.replace(" ", r"\s+"), text, re.I | re.DOTALL):
                result = handle(self, match, query)
                return result or Closed(plans.relation(local_relation={"schema": "struct<>"}), None)
        raise ParseException(f"[PARSE_SYNTAX_ERROR] This is no statement of SQL: {text!r:.200}")

    def _query(self, match: re.Match[str], query: _Query) -> Closed:
        if self._catalog.shared and "identifier" in tokens.words(match[0]):
            raise Unsupported("Vonk cannot find a table that is named by IDENTIFIER")
        return query(match[0])

    def _explain(self, match: re.Match[str], query: _Query) -> Closed:
        closed = query(match["query"])
        text = self._catalog.queries.explain(closed.relation, (match["mode"] or "simple").strip())
        return _one_row(plan=text)

    def _metadata(self, match: re.Match[str], query: _Query) -> Closed:
        result = self._catalog.tell_sail(match[0])
        if re.match(r"SHOW\s+COLUMNS\b", match[0], re.I):
            result = plans.select(result, [plans.named(plans.column("name"), "col_name")])
        if re.match(r"SHOW\s+TABLES\b", match[0], re.I):
            result = plans.renamed(result, ("namespace", "tableName", "isTemporary"))
        if dropped := re.match(rf"DROP\s+\w+\s+(?:IF\s+EXISTS\s+)?{_NAME}", match[0], re.I):
            database = tokens.name_parts(dropped["name"])[-1].lower()
            for key in [key for key in self._catalog.shared if key[0] == database]:
                self._catalog.forget(key)
        return Closed(result, None)

    def _describe(self, match: re.Match[str], query: _Query) -> Closed:
        """Sail wants the word TABLE."""
        return Closed(self._catalog.tell_sail(f"DESCRIBE TABLE {match['name']}"), None)

    def _create_view(self, match: re.Match[str], query: _Query) -> None:
        if match["unless"] and self._catalog.find(tokens.name_parts(match["name"])):
            return
        name, text, columns = match.group("name", "query", "columns")

        def close() -> Closed:
            closed = query(text)
            if not columns:
                return closed
            return Closed(plans.renamed(closed.relation, tokens.name_parts(columns)), closed.needs)

        self._catalog.define_view(name, text, close, bool(match["all"]), bool(match["again"]))

    def _create_view_of_files(self, match: re.Match[str], query: _Query) -> None:
        wish, columns, _ = _table_clauses(match["name"], match["rest"])
        options = dict(wish.options)
        schema = self._catalog.queries.connection.parse_type(columns) if columns else None
        source = self._catalog.files(wish.format, [options.pop("path", "")], schema, options)
        self._catalog.create_view(wish.name, leaf(source), bool(match["all"]), bool(match["again"]))

    def _create_table(self, match: re.Match[str], query: _Query) -> None:
        wish, columns, text = _table_clauses(match["name"], match["rest"])
        if match["unless"] and tables.find(self._catalog, wish.name):
            return
        if text:
            closed = query(text)
            tables.save(self._catalog, wish, closed.relation, "error")
        else:
            schema = self._catalog.queries.connection.parse_type(columns) if columns else None
            tables.create(self._catalog, wish, schema)

    def _insert(self, match: re.Match[str], query: _Query) -> None:
        closed = query(match["query"])
        tables.insert(self._catalog, match["name"], closed.relation, bool(match["overwrite"]))

    def _drop(self, match: re.Match[str], query: _Query) -> None:
        key = self._catalog.find(tokens.name_parts(match["name"]))
        if key or not match["if"]:
            key = self._catalog.key_of(match["name"])
            is_view = isinstance(self._catalog.home(key)[key], Closed)
            if match["kind"].upper() == "VIEW" and not is_view:
                raise Unsupported(f"{match['name']} is a table: use DROP TABLE")
            self._catalog.drop(key)

    def _cache(self, match: re.Match[str], query: _Query) -> None:
        if match["query"]:
            closed = query(match["query"])
            self._catalog.create_view(match["name"], closed.relation, False, False)
        self._caching.cache_table(match["name"], None)

    def _uncache(self, match: re.Match[str], query: _Query) -> None:
        if not match["if"] or self._catalog.find(tokens.name_parts(match["name"])):
            self._caching.uncache_table(match["name"])

    def _clear_cache(self, match: re.Match[str], query: _Query) -> None:
        self._caching.clear()

    def _set(self, match: re.Match[str], query: _Query) -> Closed:
        key, value = match.groupdict().get("key", "spark.sql.session.timeZone"), match["value"]
        if value is not None:
            self._settings[key] = value.strip()
        value = self._catalog.queries.connection.setting(key)
        return _one_row(key=key, value="<undefined>" if value is None else value)

    def _reset(self, match: re.Match[str], query: _Query) -> None:
        self._settings.pop(match["key"], None)

    def _refresh(self, match: re.Match[str], query: _Query) -> None:
        """A table's files are listed at each use, and nothing keeps statistics."""
        self._catalog.key_of(match["name"])

    def _refuse(self, match: re.Match[str], query: _Query) -> None:
        raise Unsupported(f"Vonk does not run this form of {match[1].upper()}: {match[0]!r:.200}")


_Query = Callable[[str], Closed]
_CREATE_VIEW = (
    r"CREATE (?P<again>OR REPLACE )?(?P<all>GLOBAL )?TEMP(?:ORARY)? VIEW "
    rf"(?P<unless>IF NOT EXISTS )?{_NAME}"
)
_COMMANDS: list[tuple[str, Callable[[Statements, re.Match[str], _Query], Closed | None]]] = [
    (_QUERY, Statements._query),
    (
        rf"EXPLAIN (?P<mode>(?:EXTENDED|FORMATTED|COST|CODEGEN) )?(?P<query>{_QUERY})",
        Statements._explain,
    ),
    (f"DESC(?:RIBE)? {_NAME}", Statements._describe),
    (_ONLY_METADATA, Statements._metadata),
    (
        rf"{_CREATE_VIEW}\s*(?P<columns>\([^()']*\))?\s*AS\b\s*(?P<query>{_QUERY})",
        Statements._create_view,
    ),
    (rf"{_CREATE_VIEW}(?P<rest>.*\bUSING\b.*)", Statements._create_view_of_files),
    (
        rf"CREATE (?:EXTERNAL )?TABLE (?P<unless>IF NOT EXISTS )?{_NAME}(?P<rest>.*)",
        Statements._create_table,
    ),
    (
        rf"INSERT (?:INTO|(?P<overwrite>OVERWRITE)) (?:TABLE )?{_NAME} (?P<query>{_INSERTED})",
        Statements._insert,
    ),
    (rf"DROP (?P<kind>TABLE|VIEW) (?P<if>IF EXISTS )?{_NAME}(?: PURGE)?", Statements._drop),
    (rf"CACHE (?:LAZY )?TABLE {_NAME}(?: (?:AS )?(?P<query>{_QUERY}))?", Statements._cache),
    (rf"UNCACHE TABLE (?P<if>IF EXISTS )?{_NAME}", Statements._uncache),
    ("CLEAR CACHE", Statements._clear_cache),
    ("SET TIME ZONE '(?P<value>[^']+)'", Statements._set),
    (r"SET (?P<key>[\w.]+)\s*(?:=(?P<value>.*))?", Statements._set),
    (r"RESET (?P<key>[\w.]+)", Statements._reset),
    (rf"(?:REFRESH|ANALYZE) TABLE {_NAME}(?: COMPUTE STATISTICS.*)?", Statements._refresh),
    (_OTHER_COMMANDS, Statements._refuse),
]


def _one_row(**values: str) -> Closed:
    columns = (plans.named(plans.string(value), name) for name, value in values.items())
    return Closed(plans.relation(project={"expressions": columns}), None)


def _option(text: str) -> tuple[str, str]:
    """From `key 'value'` or `key = value`."""
    *key, value = (word for word in tokens.split(text) if not tokens.is_blank(word) and word != "=")
    texts = [tokens.string_in(w) if tokens.is_string(w) else w.strip("`") for w in (*key, value)]
    return "".join(texts[:-1]), texts[-1]


def _table_clauses(name: str, text: str) -> tuple[tables.Wish, str, str]:
    """From what follows the name in CREATE TABLE: the wish, the columns' DDL, and any query."""
    words = tokens.split(text)
    places = iter([*tokens.outermost(words)])
    format, comment, query = "", "", ""
    columns: list[str] = []
    by: list[str] = []
    options: dict[str, str] = {}
    try:
        for at in places:
            match words[at].upper():
                case "(":
                    columns += tokens.arguments(words, at)[0]
                case "USING":
                    format = words[next(places)]
                case "STORED" if words[next(places)].upper() == "AS":
                    format = words[next(places)]
                case "OPTIONS":
                    options |= map(_option, tokens.arguments(words, next(places))[0])
                case "TBLPROPERTIES":
                    next(places)  # They mean nothing to a table of files.
                case "LOCATION":
                    options["path"] = tokens.string_in(words[next(places)])
                case "COMMENT":
                    comment = tokens.string_in(words[next(places)])
                case "PARTITIONED" if words[next(places)].upper() == "BY":
                    listed = tokens.arguments(words, next(places))[0]
                    by = [tokens.name_parts(each)[0] for each in listed]
                    columns += (each for each in listed if len(tokens.name_parts(each)) > 1)
                case "AS" | "SELECT":
                    query = "".join(words[at + (words[at].upper() == "AS") :])
                    break
                case _:
                    raise Unsupported(f"Vonk's CREATE TABLE has no clause {words[at]}")
    except (StopIteration, IndexError, ValueError):
        raise ParseException(f"[PARSE_SYNTAX_ERROR] A clause is cut short in {text!r}") from None
    return tables.Wish(name, format, options, by, comment), ",".join(columns), query
