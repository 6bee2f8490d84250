// Apart from the reporter, which Node.js must have loaded before any test can start.
import { main } from "./node_testing.mjs";

await main();
