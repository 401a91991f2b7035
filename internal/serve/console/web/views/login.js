import { hasToken, setToken } from "../api.js";
import { h } from "../dom.js";
import { card, padded } from "../parts.js";

export function login() {
  const token = h("input", { type: "password", "aria-label": "Token", required: true, autofocus: true, pattern: "[ -~]+" });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    setToken(token.value);
    location.reload();
  };
  return card(
    "This server needs a token",
    padded(
      h("p", {}, "Enter its ", h("code", {}, "--http-token"), ". It is kept until you close this tab."),
      h("form", { submit }, token, h("button", { class: "primary" }, "Open")),
      hasToken() && h("p", { class: "bad", role: "alert" }, "The server refused that token."),
    ),
  );
}
