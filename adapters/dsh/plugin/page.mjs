// What DSH's web page asks of the plugin: the meter's figures, the open question, and the answer to it.
// client.js is the other end.

import { installed } from '#shim/engine.mjs';

let seen = false; // kept when the plugin is reloaded

export class Page {
  languageChanged = () => {};
  /** @type {Map<string, {question: Ask, resolve(answer: Answer): void}>} By conversation. */
  #questions = new Map();
  #engine;
  /** @type {string | undefined} */
  #language;

  /**
   * @param {Context} ctx
   * @param {import('#shim/engine.mjs').Engine} engine
   * @param {(agent: Agent) => Promise<View>} view
   */
  constructor(ctx, engine, view) {
    this.#engine = engine;
    /** @type {string | undefined} Empty until the user picks a language; only the page knows it then. */
    let preferred;
    ctx.inject(['settings'], ({ settings }) => {
      const read = () => {
        preferred = settings.describe?.().find(({ ns }) => ns === 'locale')?.value?.preference;
        return this.#follow(preferred);
      };
      const soon = () => void engine.started.then(read).catch(engine.log);
      ctx.on('settings/document-updated', (ns) => ns === 'locale' && soon());
      soon();
    });

    /** @param {PageRequest} request @returns {Promise<PageReply>} */
    const reply = async ({ session = '', language, ticket, answer }) => {
      seen = true;
      await this.#follow(preferred || language);
      const open = this.#questions.get(session);
      if (open && open.question.ticket === ticket) open.resolve(answer === 'yes' ? 'yes' : 'later');
      const agent = ctx.agents.get(session);
      return {
        ...(agent && (await view(agent))),
        question: this.#questions.get(session)?.question,
        texts: texts?.[engine.language] ?? {},
      };
    };
    const texts = installed()?.texts;
    ctx.inject(['connection'], ({ connection }) => {
      connection.fetch?.register({
        path: '/api/idlecompact',
        methods: ['POST'],
        requestBody: 'buffered',
        fetch: async (request) => Response.json(await reply(Object(await request.json()))),
      });
    });
  }

  /** Whether a page that can show our question has been open. */
  get seen() {
    return seen;
  }

  /**
   * Show a question above the message box, which DSH's own card would take away.
   * @param {string} session
   * @param {Ask} question
   * @param {AbortSignal} signal
   * @returns {Promise<Answer>}
   */
  ask(session, question, signal) {
    return new Promise((settle) => {
      const resolve = (/** @type {Answer} */ answer) => {
        if (this.#questions.get(session)?.question === question) this.#questions.delete(session);
        settle(answer);
      };
      this.#questions.set(session, { question, resolve });
      signal.addEventListener('abort', () => resolve('later'));
    });
  }

  /** @param {string} [language] */
  async #follow(language) {
    if (!language || language === this.#language) return;
    this.#language = language;
    await this.#engine.setLanguage(language);
    this.languageChanged();
  }
}
