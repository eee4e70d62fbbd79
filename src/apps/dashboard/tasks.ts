import { abortable } from '../../lib/clock.js';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import type { JsonObject } from '../../lib/json.js';
import { createQueue } from '../../lib/queue.js';
import { clip, oneLine } from '../../lib/text.js';
import type { Question, TaskView } from './protocol.js';

const MAX_TASKS = 32;
const MAX_STEPS = 100;
const MAX_ENDING_CHARACTERS = 200_000;
/** A task whose page was closed would otherwise wait for good. */
const LIMIT_MS = 30 * 60_000;

interface BackendContext {
  readonly signal: AbortSignal;
  redact(text: string): string;
  onChange(): void;
}

/** One piece of work as the page sees it, and its way of asking the owner. */
export class Task {
  readonly signal: AbortSignal;
  readonly #around: BackendContext;
  readonly #stop = new AbortController();
  readonly #inTurn = createQueue();
  #view: TaskView = { steps: [] };
  #asked = 0;
  #answer: (answer: JsonObject) => void = () => {};

  constructor(around: BackendContext) {
    this.#around = around;
    this.signal = AbortSignal.any([around.signal, this.#stop.signal]);
  }

  get view(): TaskView {
    return this.#view;
  }

  async run(work: (task: Task) => Promise<{ ok: boolean; text: string }>): Promise<void> {
    const timer = setTimeout(() => this.cancel('Nobody answered for 30 minutes, so this was cancelled.'), LIMIT_MS);
    const { ok, text } = await work(this).catch((error: unknown) => ({
      ok: false,
      text: errorMessage(this.signal.aborted ? this.signal.reason : error),
    }));
    clearTimeout(timer);
    this.#update({ login: undefined, ending: { ok, text: clip(this.#around.redact(text), MAX_ENDING_CHARACTERS) } });
  }

  step(text: string): void {
    this.#update({ steps: [...this.#view.steps, oneLine(this.#around.redact(text), 1_000)].slice(-MAX_STEPS) });
  }

  showLogin(login: TaskView['login']): void {
    this.#update({ login });
  }

  ask(question: Question, signal = this.signal): Promise<JsonObject> {
    return this.#inTurn(async () => {
      const answered = new Promise<JsonObject>((resolve) => {
        this.#answer = resolve;
      });
      this.#update({ question: { ...question, number: ++this.#asked } });
      return abortable(answered, signal).finally(() => this.#update({ question: undefined }));
    });
  }

  reply(question: number, answer: JsonObject): void {
    if (question !== this.#view.question?.number)
      throw new PosternError('question_closed', 'That question is no longer open. This answer changes nothing.');
    this.#answer(answer);
  }

  cancel(why = 'Cancelled.'): void {
    this.#stop.abort(new PosternError('cancelled', why));
  }

  #update(change: Partial<TaskView>): void {
    this.#view = { ...this.#view, ...change };
    this.#around.onChange();
  }
}

export class Tasks {
  readonly #around: BackendContext;
  readonly #tasks = new Map<string, { task: Task; done: Promise<void> }>();

  constructor(around: BackendContext) {
    this.#around = around;
  }

  start(work: Parameters<Task['run']>[0]): { task: string } {
    for (const [id, { task }] of this.#tasks)
      if (this.#tasks.size >= MAX_TASKS && task.view.ending) this.#tasks.delete(id);
    if (this.#tasks.size >= MAX_TASKS)
      throw new PosternError('too_many_tasks', `${MAX_TASKS} tasks are running. Wait for one, or cancel it.`);
    const [id, task] = [newId(), new Task(this.#around)];
    this.#tasks.set(id, { task, done: task.run(work) });
    return { task: id };
  }

  get(id: string): Task {
    const found = this.#tasks.get(id);
    if (!found) throw new PosternError('no_task', 'That task is no longer kept. Start it again.');
    return found.task;
  }

  async settled(): Promise<void> {
    await Promise.all([...this.#tasks.values()].map(({ done }) => done));
  }
}
