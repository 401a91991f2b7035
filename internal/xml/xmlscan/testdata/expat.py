"""Read a JSON list of documents in base64, and print what expat finds in each, or null if it refuses."""

import base64
import json
import sys
from xml.parsers import expat


def qualified(name):
    return "{" + name.replace("\x01", "}") if "\x01" in name else name


def tokens(data):
    found = []

    def start(name, attributes):
        found.append("<" + qualified(name))
        found.extend(f"@{qualified(key)}={value}" for key, value in attributes.items())

    def text(characters):
        if found[-1][0] == '"':
            found[-1] += characters
        else:
            found.append('"' + characters)

    parser = expat.ParserCreate(namespace_separator="\x01")
    parser.buffer_text = True
    parser.SetParamEntityParsing(expat.XML_PARAM_ENTITY_PARSING_ALWAYS)
    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    parser.EndElementHandler = lambda _: found.append(">")
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError):
        return None
    return found


json.dump([tokens(base64.b64decode(document)) for document in json.load(sys.stdin)], sys.stdout)
