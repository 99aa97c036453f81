"""The template versions: each one's functions and keys."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from stoker.hot.functions import logic, query, references, repeat, structures, text, urls
from stoker.hot.functions.base import Function

HOT_KEY = "heat_template_version"

_CFN_NAMES = {
    "description": "Description",
    "parameters": "Parameters",
    "mappings": "Mappings",
    "conditions": "Conditions",
    "resources": "Resources",
    "outputs": "Outputs",
    "type": "Type",
    "properties": "Properties",
    "metadata": "Metadata",
    "depends_on": "DependsOn",
    "deletion_policy": "DeletionPolicy",
    "update_policy": "UpdatePolicy",
    "condition": "Condition",
    "value": "Value",
    "convergence": "Convergence",
}


@dataclass(frozen=True)
class Version:
    key: str
    date: str
    alias: str | None = None
    functions: Mapping[str, Function] = field(default_factory=dict)
    condition_functions: Mapping[str, Function] = field(default_factory=dict)
    removed: Mapping[str, str] = field(default_factory=dict)
    """Functions that earlier versions had, each with what to use now."""
    choice: str | None = None
    """The name of `if`, which is no ordinary function since it evaluates only one branch."""

    @property
    def is_hot(self) -> bool:
        return self.key == HOT_KEY

    def since(self, date: str) -> bool:
        return self.is_hot and self.date >= date

    def spell(self, key: str) -> str:
        """A section or key of HOT, as this format writes it."""
        return key if self.key == HOT_KEY else _CFN_NAMES.get(key, key)

    def then(
        self,
        date: str,
        alias: str | None = None,
        add: Mapping[str, Function] = {},
        conditions: Mapping[str, Function] = {},
        remove: Mapping[str, str] = {},
        choice: str | None = None,
    ) -> Version:
        functions = {k: v for k, v in {**self.functions, **add}.items() if k not in remove}
        return Version(
            self.key,
            date,
            alias,
            functions,
            {**self.condition_functions, **conditions},
            {**self.removed, **remove},
            choice or self.choice,
        )


_CFN_SHARED = {
    "Fn::Base64": text.CFN_BASE64,
    "Fn::GetAZs": references.CFN_GET_AZS,
    "Fn::Join": text.LIST_JOIN_ONE,
    "Fn::MemberListToMap": structures.CFN_MEMBER_LIST_TO_MAP,
    "Fn::Replace": text.CFN_REPLACE,
    "Fn::ResourceFacade": references.CFN_RESOURCE_FACADE,
    "Fn::Select": structures.CFN_SELECT,
    "Fn::Split": text.CFN_SPLIT,
    "Ref": references.REF,
}
_CFN_FUNCTIONS = _CFN_SHARED | {
    "Fn::FindInMap": references.CFN_FIND_IN_MAP,
    "Fn::GetAtt": references.CFN_GET_ATT,
}
_CFN_CONDITIONS = {
    "Fn::And": logic.AND,
    "Fn::Equals": logic.EQUALS,
    "Fn::FindInMap": references.CFN_FIND_IN_MAP,
    "Fn::Not": logic.CFN_NOT,
    "Fn::Or": logic.OR,
    "Ref": references.GET_PARAM,
}

_ICEHOUSE = Version(
    HOT_KEY,
    "2013-05-23",
    functions=_CFN_SHARED
    | {
        "get_attr": references.GET_ATTR_THEN_SELECT,
        "get_file": references.GET_FILE,
        "get_param": references.GET_PARAM,
        "get_resource": references.GET_RESOURCE,
        "list_join": text.LIST_JOIN_ONE,
        "resource_facade": references.RESOURCE_FACADE,
        "str_replace": text.STR_REPLACE_SCALARS,
    },
)
_JUNO = _ICEHOUSE.then(
    "2014-10-16",
    add={"get_attr": references.GET_ATTR},
    remove={
        "Fn::Base64": "the text itself",
        "Fn::GetAZs": "a parameter",
        "Fn::Join": "list_join",
        "Fn::MemberListToMap": "a json parameter",
        "Fn::Replace": "str_replace",
        "Fn::ResourceFacade": "resource_facade",
        "Fn::Split": "str_split",
        "Ref": "get_param or get_resource",
    },
)
_KILO = _JUNO.then("2015-04-30", add={"digest": text.DIGEST, "repeat": repeat.REPEAT_LISTS})
_LIBERTY = _KILO.then(
    "2015-10-15",
    add={
        "get_attr": references.GET_ATTR_OR_ALL,
        "list_join": text.LIST_JOIN,
        "str_replace": text.STR_REPLACE,
        "str_split": text.STR_SPLIT,
    },
    remove={"Fn::Select": "a path in get_param or get_attr"},
)
_MITAKA = _LIBERTY.then("2016-04-08", add={"map_merge": structures.MAP_MERGE})
_NEWTON = _MITAKA.then(
    "2016-10-14",
    "newton",
    add={"map_replace": structures.MAP_REPLACE, "repeat": repeat.REPEAT_MAPS, "yaql": query.YAQL},
    conditions={
        "and": logic.AND,
        "equals": logic.EQUALS,
        "get_param": references.GET_PARAM,
        "not": logic.NOT,
        "or": logic.OR,
    },
    choice="if",
)
_OCATA = _NEWTON.then(
    "2017-02-24",
    "ocata",
    add={"filter": structures.FILTER, "str_replace_strict": text.STR_REPLACE_STRICT},
)
_PIKE = _OCATA.then(
    "2017-09-01",
    "pike",
    add={
        "contains": structures.CONTAINS,
        "list_concat": structures.LIST_CONCAT,
        "list_concat_unique": structures.LIST_CONCAT_UNIQUE,
        "make_url": urls.MAKE_URL,
        "repeat": repeat.REPEAT,
        "str_replace_vstrict": text.STR_REPLACE_VSTRICT,
    },
    conditions={"contains": structures.CONTAINS, "yaql": query.YAQL},
)

HOT_VERSIONS = (
    _ICEHOUSE,
    _JUNO,
    _KILO,
    _LIBERTY,
    _MITAKA,
    _NEWTON,
    _OCATA,
    _PIKE,
    _PIKE.then("2018-03-02", "queens"),
    _PIKE.then("2018-08-31", "rocky"),
    _PIKE.then("2021-04-16", "wallaby"),
)
VERSIONS = (
    Version(
        "AWSTemplateFormatVersion",
        "2010-09-09",
        functions=_CFN_FUNCTIONS,
        condition_functions=_CFN_CONDITIONS,
        choice="Fn::If",
    ),
    Version("HeatTemplateFormatVersion", "2012-12-12", functions=_CFN_FUNCTIONS),
    *HOT_VERSIONS,
)
LATEST = HOT_VERSIONS[-1]
VERSION_KEYS = tuple(dict.fromkeys(version.key for version in reversed(VERSIONS)))


def find_version(key: str, written: object) -> Version | None:
    return next((v for v in VERSIONS if v.key == key and str(written) in (v.date, v.alias)), None)


def first_with(function: str) -> Version | None:
    """The first version of HOT that has a function."""
    return next((v for v in HOT_VERSIONS if function in (*v.functions, v.choice)), None)
