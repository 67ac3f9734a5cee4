// The server's types, generated from docs/schema/protocol.json by `npm run generate`.
export type * from "./generated/protocol";
