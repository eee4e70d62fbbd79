// The endpoints that start something slow, such as a call or a login, which the page then follows as a task.
import { z } from 'zod';
import type { Host } from '../../../host.js';
import { abortable } from '../../../lib/clock.js';
import { isJsonObject } from '../../../lib/json.js';
import { counted } from '../../../lib/text.js';
import { callServerTool, resultText } from '../../../servers/call.js';
import { login } from '../../../servers/login.js';
import type { HostEvent } from '../../../types/events.js';
import { progressCount } from '../../../types/events.js';
import type { Prompter } from '../../../types/prompter.js';
import type { Task } from '../tasks.js';
import { type Endpoints, jsonObject, named } from './endpoint.js';

const started = z.strictObject({ task: z.string() });

export const WORK: Endpoints<'login' | 'call' | 'task' | 'reply' | 'cancel'> = {
  login: {
    input: named,
    run: ({ host, tasks }, { name }) =>
      tasks.start(async (task) => {
        if (!(await logIn(host, name, task))) return { ok: false, text: 'The login was skipped.' };
        const { tools } = await host.servers.connect(name, task.signal);
        return { ok: true, text: `Logged in. ${name} has ${counted(tools.length, 'tool')}.` };
      }),
  },
  call: {
    input: named.extend({ tool: z.string(), args: jsonObject }),
    run: ({ host, tasks }, { name, tool, args }) =>
      tasks.start(async (task) => {
        const emit = (event: HostEvent): void => showProgress(task, event);
        const context = host.ownerContext({ signal: task.signal, prompter: prompterOf(task), emit });
        const result = await callServerTool(host, { server: name, tool, args }, context);
        return { ok: !result.isError, text: resultText(result) };
      }),
  },
  // A task masks its own steps. A login address has to arrive whole, though parts of it look like secrets.
  task: { input: started, verbatim: true, run: ({ tasks }, { task }) => tasks.get(task).view },
  reply: {
    input: started.extend({ question: z.number(), answer: jsonObject }),
    run({ tasks }, { task, question, answer }) {
      tasks.get(task).reply(question, answer);
      return null;
    },
  },
  cancel: {
    input: started,
    run({ tasks }, { task }) {
      tasks.get(task).cancel();
      return null;
    },
  },
};

export async function logIn(host: Host, server: string, task: Task): Promise<boolean> {
  const { status } = await login(host, server, {
    signal: task.signal,
    show: (step) => task.showLogin({ url: step.url, code: step.kind === 'device' ? step.code : undefined }),
    tell: (text) => task.step(text),
    async *lines(signal) {
      for (;;) {
        const answer = await task.ask({ mode: 'paste' }, signal).catch(() => undefined);
        if (!answer) return;
        yield String(answer.line);
      }
    },
  });
  task.showLogin(undefined);
  return status === 'loggedIn';
}

function showProgress(task: Task, event: HostEvent): void {
  if (event.type === 'notice') task.step(event.text);
  if (event.type === 'tool_progress') task.step(`[${progressCount(event)}] ${event.message ?? ''}`);
}

function prompterOf(task: Task): Prompter {
  return {
    patient: false,
    // The request is in the store, where the page answers it like any other.
    approve(_request, signal) {
      task.step('Waiting for your answer under Approvals.');
      return abortable(new Promise(() => {}), signal);
    },
    async elicit(request, signal) {
      const { yes, content } = await task.ask(request, signal);
      if (yes !== true) return { action: 'decline' };
      return { action: 'accept', content: isJsonObject(content) ? content : undefined };
    },
  };
}
