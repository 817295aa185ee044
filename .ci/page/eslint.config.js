import js from "@eslint/js";
import globals from "globals";

const parsesHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...parsesHtml.map((property) => ({ property, message: "Outside text must stay text: use dom.js." })),
      ],
    },
  },
  { files: ["src/agents/*/bridge/*", "src/bridge/*"], languageOptions: { globals: globals.node } },
];
