import js from "@eslint/js";
import imports from "eslint-plugin-import-x";
import globals from "globals";

const parsesHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];
const staysText = "Outside text must stay text: use ui/dom.js.";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "prefer-const": "error",
      "no-restricted-properties": ["error", ...parsesHtml.map((property) => ({ property, message: staysText }))],
    },
  },
  {
    files: ["src/web/**/*.js"],
    plugins: { imports },
    settings: { "import-x/resolver-next": [imports.createNodeResolver()] },
    rules: {
      "imports/no-cycle": "error",
      "no-multi-assign": "error",
      "no-restricted-syntax": [
        "error",
        { selector: "Property[key.name=/^(inner|outer)HTML$/]", message: staysText },
        {
          selector: "ImportExpression:not(NewExpression[callee.name='OnDemand'] ImportExpression)",
          message: "An import can fail during an outage. Use core/on-demand.js, which says so and offers a retry.",
        },
        {
          selector: ":matches(Program, ExportNamedDeclaration) > VariableDeclaration[kind!='const']",
          message: "State belongs in the store, or in a component.",
        },
      ],
    },
  },
  {
    files: ["src/web/**/*.js"],
    ignores: ["src/web/device/**"],
    rules: {
      "no-restricted-imports": ["error", { patterns: [{ regex: "device/", message: "Readers are not served it." }] }],
    },
  },
  { files: ["src/agents/*/bridge/*", "src/bridge/*"], languageOptions: { globals: globals.node } },
];
