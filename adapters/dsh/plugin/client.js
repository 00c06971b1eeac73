// The plugin's part of DSH's web page: its rows, a meter and the question above the message box, and its
// settings form.
// DSH loads it as a plain script. page.mjs is the other end.

window.__ModuleLoader__.load({
  id: 'dsh-idlecompact',
  factory(load) {
    const { createElement: h, useEffect, useState } = load('react');
    const ui = load('@deepseek-ai/dsh-client-ui-primitives');

    const POLL_MS = 1000;
    const STYLE = `
      .idlecompact { box-sizing: border-box; width: calc(100% - 2 * var(--dsh-composer-side-clearance));
        max-width: var(--dsh-composer-card-max-width); margin: 0 auto; padding: 0 16px;
        font-size: 12px; line-height: 18px; color: var(--dsw-alias-label-tertiary); }
      .idlecompact-meter { display: flex; gap: 8px; align-items: center; white-space: nowrap; }
      .idlecompact-meter span:last-child { overflow: hidden; text-overflow: ellipsis; }
      .idlecompact-bar { flex: none; position: relative; width: 56px; height: 4px; border-radius: 2px;
        background: linear-gradient(90deg, currentColor var(--used), var(--dsw-alias-border-l2) 0); }
      .idlecompact-bar::after { content: ''; position: absolute; left: var(--threshold); top: -3px;
        height: 10px; border-left: 1px solid; }
      .idlecompact-card { margin-bottom: 6px; padding: 10px 12px; border: 1px solid var(--dsw-alias-border-l2);
        border-radius: 12px; background: var(--dsw-alias-bg-base); font-size: 13px; line-height: 20px;
        color: var(--dsw-alias-label-primary); overflow-wrap: anywhere; }
      .idlecompact-card p, .idlecompact-card ul { margin: 2px 0; white-space: pre-line; }
      .idlecompact-row { font-size: 13px; line-height: 24px; color: var(--dsw-alias-label-tertiary);
        overflow-wrap: anywhere; }
      .idlecompact-row[data-error] { color: var(--dsw-alias-state-error-primary); }
      .idlecompact-row summary { cursor: pointer; }
      .idlecompact-row p { margin: 0 0 0 14px; }
      .idlecompact-card footer { display: flex; gap: 8px; justify-content: flex-end; }`;

    /**
     * The plugin's view of a conversation, kept fresh while the page is visible, and a way to answer.
     * @param {ClientContext} ctx
     * @param {string} [session]
     * @param {unknown} [cue] Asks again at once when it changes.
     * @returns {[PageReply | undefined, (more: PageRequest) => Promise<void>]}
     */
    function useView(ctx, session, cue) {
      const [view, setView] = useState(/** @type {(PageReply & PageRequest) | undefined} */ (undefined));
      const post = async (/** @type {PageRequest} */ more = {}) => {
        const body = JSON.stringify({ session, language: ctx.locale.getSnapshot().active, ...more });
        const headers = { 'content-type': 'application/json' };
        const reply = await fetch('api/idlecompact', { method: 'POST', headers, body })
          .then((response) => response.json())
          .catch(() => undefined); // DSH is away, and says so itself
        setView(reply ? { ...Object(reply), session } : undefined);
      };
      useEffect(() => {
        let wanted = true;
        const poll = async () => {
          if (!wanted) return;
          if (!document.hidden) await post();
          setTimeout(poll, POLL_MS);
        };
        void poll();
        return () => {
          wanted = false;
        };
      }, [session, cue]);
      return [view?.session === session ? view : undefined, post];
    }

    /** @param {{ctx: ClientContext, sessionId: string, session?: {running?: boolean}}} props */
    function Dock({ ctx, sessionId, session }) {
      const [view, post] = useView(ctx, sessionId, session?.running);
      if (!view) return null;
      const { question, status, answer, texts } = view;
      return h(
        'div',
        { className: 'idlecompact' },
        question && h(Question, { question, texts, post }),
        answer && h('div', { className: 'idlecompact-card', role: 'status' }, h('p', null, answer)),
        status?.window && status.threshold && h(Meter, { status, texts }),
      );
    }

    /** @param {{status: Status, texts: Record<string, string>}} props */
    function Meter({ status: { tokens, window, threshold, headline }, texts }) {
      const share = (/** @type {number | null} */ size) => `${Math.round((100 * (size ?? 0)) / window)}%`;
      const limit = texts.dsh_threshold.replace('{share}', share(threshold));
      return h(
        'div',
        { className: 'idlecompact-meter' },
        h('span', {
          className: 'idlecompact-bar',
          style: { '--used': share(tokens), '--threshold': share(threshold) },
        }),
        h('span', null, `${headline} ${limit}`),
      );
    }

    /** It takes no focus, so typing in the message box goes on. @param {{question: Ask, texts: Record<string, string>, post(more: PageRequest): void}} props */
    function Question({
      question: { ticket, header, text, saving, task_lines, yes_label, later_label },
      texts,
      post,
    }) {
      const button = (/** @type {Answer} */ answer, /** @type {string} */ label, variant = 'outline') =>
        h(
          ui.Button,
          {
            size: 'sm',
            variant,
            onMouseDown: (/** @type {Event} */ event) => event.preventDefault(),
            onClick: () => post({ ticket, answer }),
          },
          label,
        );
      return h(
        'section',
        { className: 'idlecompact-card', 'aria-label': header, 'aria-live': 'polite' },
        h('strong', null, text),
        h('p', null, saving),
        task_lines.length > 0 && h('p', null, texts.dsh_open),
        h('ul', null, ...task_lines.map((task) => h('li', null, task))),
        h('footer', null, button('later', later_label), button('yes', yes_label, 'primary')),
      );
    }

    /** DSH's own row would run all lines into one and cut it off. @param {{node: {outcome: CommandResult | null}}} props */
    function Row({ node: { outcome } }) {
      const [news, ...more] = (outcome?.text ?? '…').split('\n');
      const props = { className: 'idlecompact-row', 'data-error': outcome?.kind === 'error' || undefined };
      if (!more.length) return h('div', props, h('p', null, news));
      return h('details', props, h('summary', null, news), h('p', null, more.join(' ')));
    }

    /** @param {string} field */
    const flagField = (field) => ({
      field,
      format: (/** @type {unknown} */ value) => String(value ?? ''),
      parse(/** @type {string} */ text) {
        const value = { true: true, false: false }[text.trim()];
        return text.trim() ? (value === undefined ? undefined : { kind: 'set', value }) : { kind: 'clear' };
      },
    });
    const FIELDS = [
      ...['thresholdRatio', 'thresholdTokens'].map(ui.settingsNumberField),
      ...['confirm', 'language'].map(ui.settingsTextField),
      ...['warn', 'enabled'].map(flagField),
    ];

    /** @param {{ctx: ClientContext, form: FormModel, useForm(select: (state: object) => object): object}} props */
    function Settings({ ctx, form, useForm }) {
      const state = useForm((all) => all);
      const texts = useView(ctx)[0]?.texts;
      if (!texts) return null;
      const { edit, resetField, save, discard } = form.actions();
      const { dsh_save, dsh_refused, dsh_no_form } = texts;
      const labels = { save: dsh_save, saving: dsh_save, saveFailed: dsh_refused, unavailable: dsh_no_form };
      const fields = FIELDS.map(({ field }) => {
        const [label, hint] = texts[`dsh_${field}`].split('\n');
        return h(ui.SettingsValueField, {
          ...form.field(field),
          id: `idlecompact-${field}`,
          label,
          hint,
          invalidLabel: hint,
          overriddenLabel: texts.dsh_overridden,
          resetLabel: texts.dsh_reset,
          onEdit: (/** @type {string} */ text) => edit(field, text),
          onReset: () => resetField(field),
        });
      });
      return h(ui.SettingsForm, { labels, state, onSave: save, onDiscard: discard }, ...fields);
    }

    return {
      inject: ['slots', 'locale'],
      /** @param {ClientContext} ctx */
      apply(ctx) {
        const fill = (/** @type {Slot} */ slot, /** @type {unknown} */ component) =>
          ctx.slots.inject(slot.name, () => ctx.slots.register(slot, component));
        ctx.effect(() => {
          const style = Object.assign(document.createElement('style'), { textContent: STYLE });
          document.head.append(style);
          return () => style.remove();
        });
        fill({ name: 'conversation.chat.commandview', key: 'autocompact' }, Row);
        const inject = (/** @type {string} */ sessionId) => ({ ctx, sessionId });
        fill({ name: 'conversation.input.dock', id: 'idlecompact', order: -10, inject }, Dock);

        ctx.inject(['configForms'], (scope) => {
          const form = new ui.SettingsFormModel(scope.configForms.get('idlecompact'), FIELDS);
          const props = { ctx, form, hooks: { form: form.bind(() => form.shell()) } };
          scope.effect(() => () => form.dispose());
          fill({ name: 'plugins.bundle.config', key: 'dsh-idlecompact', inject: () => props }, Settings);
        });
      },
    };
  },
});
