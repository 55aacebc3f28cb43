// Times scripts under Anthropic's sandbox-runtime, in the current directory. `peer.py` runs this.

import { exec, execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";

const command = `${import.meta.dirname}/node_modules/.bin/srt`;
const settings = {
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: [process.cwd()], denyWrite: [] },
};
writeFileSync(`${process.env.HOME}/.srt-settings.json`, JSON.stringify(settings));

let initialization;
const RUNNERS = {
  async library(script) {
    await (initialization ??= SandboxManager.initialize(settings));
    await promisify(exec)(await SandboxManager.wrapWithSandbox(script));
    SandboxManager.cleanupAfterCommand();
  },
  command: (script) => promisify(execFile)(command, ["-c", script]),
};

for await (const line of createInterface(process.stdin)) {
  const [mode, script] = JSON.parse(line);
  const startTime = performance.now();
  const response = await RUNNERS[mode](script).then(
    () => ({ seconds: (performance.now() - startTime) / 1000 }),
    (error) => ({ error: error.stderr || error.message }),
  );
  console.log(JSON.stringify(response));
}
await SandboxManager.reset();
