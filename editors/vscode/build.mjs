import { rm } from "node:fs/promises";
import { build } from "esbuild";

const shared = { bundle: true, minify: true, outdir: "dist", logLevel: "warning" };

await rm("dist", { recursive: true, force: true });
await Promise.all([
  build({ ...shared, entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"] }),
  build({
    ...shared,
    entryPoints: ["panel", "comparison"].flatMap((page) => [
      `webview/${page}.ts`,
      `webview/styles/${page}.css`,
    ]),
    entryNames: "[name]",
    loader: { ".ttf": "file" },
  }),
]);
