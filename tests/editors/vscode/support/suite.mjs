import { after, before, test } from "node:test";
import { launch } from "./launch.mjs";

/**
 * One VS Code for all the tests of a file. Returns `step`, which declares a test that goes on from
 * the one before; after a failure, the rest fail at once.
 */
export function suite(options) {
  let session, failed;
  before(async () => (session = await launch(options)));
  after(() => session?.close());
  return (name, body) =>
    test(name, async () => {
      if (failed) throw new Error(`An earlier step failed: ${failed}`);
      try {
        await body(session);
      } catch (error) {
        failed = name;
        await session?.code.screenshot(`failed-${name.slice(0, 40)}`);
        throw error;
      }
    });
}
