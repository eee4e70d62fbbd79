// The one control through which the page does anything. It takes only a press that was meant for it.
import { type ComponentChildren, type JSX, options } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** Long enough to notice a change and hold back a click that was already on its way. */
const SETTLE_MS = 700;
const NOTICE_MS = 4_000;
const IGNORED = 'postern-ignored';
const REASONS = {
  unsettled: 'Not taken: that button has just appeared, moved or changed. Check it, and press again.',
  repeated: 'A double press counts once.',
  busy: 'Not taken: the last action is still under way.',
};

type Reason = keyof typeof REASONS;

const guards = new Set<Guard>();
/** When the finger, mouse button or key went down. The click comes later, on release. */
let pressedAt: number | undefined;
let lastClickTaken = false;

/** Knows since when one button has been where it is, and has meant what it means. */
class Guard {
  readonly #element: HTMLButtonElement;
  readonly #showSettling: (settling: boolean) => void;
  #meaning: string | undefined;
  #unasked = false;
  #position: { inWindow: string; inPage: string } | undefined;
  #pointerFrom = 0;
  #keysFrom = 0;
  #takenUntil = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(element: HTMLButtonElement, showSettling: (settling: boolean) => void) {
    this.#element = element;
    this.#showSettling = showSettling;
  }

  standFor(meaning: string, unasked: boolean): void {
    if (meaning === this.#meaning) return;
    this.unsettle({ keys: unasked || this.#meaning !== undefined });
    [this.#meaning, this.#unasked] = [meaning, unasked];
  }

  /** The owner's own scrolling is no move. The browser's, which follows a change of the page or the window, is one. */
  measure(page: string, edited: boolean): void {
    const { left, top, width, height } = this.#element.getBoundingClientRect();
    const rounded = (...lengths: number[]): string => lengths.map(Math.round).join();
    const before = this.#position;
    const now = {
      inWindow: rounded(left, top, width, height),
      inPage: `${rounded(left + scrollX, top + scrollY)} ${page}`,
    };
    this.#position = now;
    if (!before || now.inWindow === before.inWindow || (now.inPage === before.inPage && !edited)) return;
    // The focus moves with its button, but a Tab that was meant for a neighbour can end here.
    const hasFocus = (this.#element.form ?? this.#element).contains(document.activeElement);
    this.unsettle({ keys: this.#unasked && !hasFocus });
  }

  unsettle({ keys }: { keys: boolean }): void {
    this.#pointerFrom = performance.now() + SETTLE_MS;
    if (keys) this.#keysFrom = this.#pointerFrom;
    this.#showSettling(true);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#showSettling(false), SETTLE_MS);
  }

  /** Takes a click, or says why not. `detail` counts the clicks in a row, and is 0 for a key. */
  take({ detail }: MouseEvent, busy: boolean): Reason | undefined {
    measureAll(false);
    const at = pressedAt ?? performance.now();
    if (at < this.#takenUntil || (detail > 1 && lastClickTaken)) return 'repeated';
    lastClickTaken = false;
    if (busy) return 'busy';
    if (detail > 1 || at < (detail === 0 ? this.#keysFrom : this.#pointerFrom)) return 'unsettled';
    lastClickTaken = true;
    this.unsettle({ keys: true });
    this.#takenUntil = this.#pointerFrom;
    return undefined;
  }
}

function measureAll(edited: boolean): void {
  const page = [document.documentElement.scrollHeight, innerWidth, innerHeight].join();
  for (const guard of guards) guard.measure(page, edited);
}

/** Follows whatever can move a button, and every press. Called once. */
export function guardButtons(): void {
  const measure = (): void => measureAll(false);
  // Scroll events come a frame late, so without this a change of the page would be blamed for the owner's scrolling.
  options.debounceRendering = (render) =>
    queueMicrotask(() => {
      measure();
      render();
    });
  new MutationObserver(() => measureAll(true)).observe(document.body, {
    subtree: true,
    childList: true,
    characterData: true,
  });
  new ResizeObserver(measure).observe(document.body);
  for (const type of ['scroll', 'resize']) addEventListener(type, measure);
  document.addEventListener('visibilitychange', () => {
    for (const guard of guards) guard.unsettle({ keys: true });
  });
  addEventListener('pointerdown', () => {
    pressedAt = performance.now();
  });
  addEventListener('click', () => {
    pressedAt = undefined;
  });
  // A held Enter clicks at every repeat, from a form's field too. A held Space clicks once, on release.
  addEventListener('keydown', (event) => {
    if (!event.repeat) pressedAt = performance.now();
    else if (event.key === 'Enter' && !(event.target instanceof HTMLTextAreaElement)) event.preventDefault();
  });
}

interface Props {
  readonly children?: ComponentChildren;
  readonly tone?: 'primary' | 'danger';
  readonly busy?: boolean;
  /** Names the request, grant or question that it answers. Those come unasked, so even a key must wait for them. */
  readonly answers?: string;
  /** Makes it a switch. */
  readonly toggle?: { readonly label: string; readonly on: boolean };
  /** Without this it submits its form, and so guards Enter in the form's fields too. */
  onClick?(): unknown;
}

export function Button({ children, tone, busy = false, answers, toggle, onClick }: Props): JSX.Element {
  const element = useRef<HTMLButtonElement>(null);
  const guard = useRef<Guard>();
  const [settling, setSettling] = useState(true);
  useLayoutEffect(() => {
    if (!element.current) return;
    const own = new Guard(element.current, setSettling);
    guard.current = own;
    guards.add(own);
    return () => guards.delete(own);
  }, []);
  useLayoutEffect(() => {
    guard.current?.standFor(JSON.stringify([answers, toggle, element.current?.textContent]), answers !== undefined);
  });
  const click = (event: MouseEvent): void => {
    const reason = guard.current ? guard.current.take(event, busy) : 'unsettled';
    dispatchEvent(new CustomEvent(IGNORED, { detail: reason }));
    if (!reason) return void onClick?.();
    event.preventDefault();
    if (reason !== 'repeated') element.current?.animate({ boxShadow: ['0 0 0 4px var(--warn)', 'none'] }, SETTLE_MS);
  };
  // Not `disabled`, which would drop the keyboard's focus and swallow the click without a word.
  return (
    <button
      ref={element}
      type={onClick ? 'button' : 'submit'}
      class={tone}
      aria-disabled={busy || settling}
      data-busy={busy || undefined}
      onClick={click}
      {...(toggle && { role: 'switch', 'aria-label': toggle.label, 'aria-checked': toggle.on })}
    >
      {children}
    </button>
  );
}

/** Says why the last press was ignored. It floats, so that it moves no button itself. */
export function IgnoredPress(): JSX.Element {
  const [reason, setReason] = useState<Reason | null>(null);
  useLayoutEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    addEventListener(IGNORED, (event) => {
      setReason((event as CustomEvent<Reason | null>).detail);
      clearTimeout(timer);
      timer = setTimeout(() => setReason(null), NOTICE_MS);
    });
  }, []);
  return (
    <div class="floating" aria-live="assertive">
      {reason && <p class="note warn">{REASONS[reason]}</p>}
    </div>
  );
}
