"""The discovery document, from which Google's client libraries build their methods."""

from collections.abc import Iterable

from pydantic.json_schema import models_json_schema

from offspan.serving.gateway import Json, Route

_NAME, _VERSION = "commentanalyzer", "v1alpha1"
_PARAMETERS: dict[str, Json] = {
    "key": {"type": "string"},
    "alt": {"type": "string", "default": "json", "enum": ["json"], "enumDescriptions": ["JSON"]},
    "fields": {"type": "string"},
    "prettyPrint": {"type": "boolean"},
    "quotaUser": {"type": "string"},
}


def discovery_document(routes: Iterable[Route]) -> Json:
    """All but the addresses, which `with_address` adds."""
    methods: Json = {}
    kinds = []
    for route in routes:
        name = route.answer.__name__
        kinds += [route.request, route.reply]
        methods[name] = {
            "id": f"{_NAME}.comments.{name}",
            "description": route.answer.__doc__,
            "httpMethod": "POST",
            "path": route.path.lstrip("/"),
            "flatPath": route.path.lstrip("/"),
            "parameters": {},
            "parameterOrder": [],
            "request": {"$ref": route.request.__name__},
            "response": {"$ref": route.reply.__name__},
        }
    _, schemas = models_json_schema(
        [(kind, "validation") for kind in kinds], ref_template="{model}"
    )
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": f"{_NAME}:{_VERSION}",
        "name": _NAME,
        "version": _VERSION,
        "title": "offspan, in the format of the Comment Analyzer API",
        "protocol": "rest",
        "servicePath": "",
        "basePath": "",
        "parameters": {name: each | {"location": "query"} for name, each in _PARAMETERS.items()},
        "schemas": {name: _plain(each) | {"id": name} for name, each in schemas["$defs"].items()},
        "resources": {"comments": {"methods": methods}},
    }


def with_address(document: Json, address: str) -> Json:
    """The document that sends a client's calls to this address."""
    return document | {"rootUrl": address, "baseUrl": address}


def _plain(schema: Json) -> Json:
    """A JSON Schema in the older dialect of discovery documents, which has no unions."""
    schema = schema | schema.get("anyOf", [{}])[0]
    plain = {key: schema[key] for key in ("$ref", "type", "description", "enum") if key in schema}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            plain[key] = _plain(schema[key])
    if "properties" in schema:
        plain["properties"] = {name: _plain(each) for name, each in schema["properties"].items()}
    return plain
