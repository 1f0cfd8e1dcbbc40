// Checks style sheets against the grammar of each property, and that their variables are defined.
// usage: node lint-css.js FILE...
/* eslint-env node */
"use strict";

const css = require("css-tree");
const fs = require("fs");

const defined = new Set();
const used = [];

function complain(file, line, message) {
  console.error(`${file}:${line}: ${message}`);
  process.exitCode = 1;
}

function checkDeclaration(file, { property, value, loc }) {
  if (property.startsWith("--")) {
    defined.add(property);
    return;
  }
  const calls = names =>
    css.findAll(value, node => node.type === "Function" && names.test(node.name));
  for (const { children } of calls(/^var$/)) used.push([file, loc.start.line, children.first.name]);
  // css-tree cannot match a grammar through these functions.
  const error = calls(/^(var|min|max|clamp)$/).length ?
    css.lexer.checkPropertyName(property) : css.lexer.matchProperty(property, value).error;
  if (error) complain(file, loc.start.line, `${property}: ${error.rawMessage || error.message}`);
}

for (const file of process.argv.slice(2)) {
  const sheet = css.parse(fs.readFileSync(file, "utf8"), {
    positions: true,
    onParseError: error => complain(file, error.line, error.message),
  });
  css.walk(sheet, node => {
    if (node.type === "Declaration") checkDeclaration(file, node);
    const error = node.type === "Atrule" && css.lexer.checkAtruleName(node.name);
    if (error) complain(file, node.loc.start.line, error.message);
  });
}
for (const [file, line, name] of used) {
  if (!defined.has(name)) complain(file, line, `${name} is not defined`);
}
