import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    // page.py joins the player's files into one scope, so a top-level name is used in other files.
    // ESLint sees one file at a time. It is tsc that reports a name that is defined nowhere.
    languageOptions: { sourceType: "script" },
    rules: {
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Add text as text nodes, so that a user's words can never be markup.",
        })),
      ],
    },
  },
  { files: ["**/widget.js", "**/keys.js"], languageOptions: { sourceType: "module" } },
];
