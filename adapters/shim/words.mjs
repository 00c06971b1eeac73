// The few sentences that a plugin needs without its engine. They are written in Python, and installed.

export class Words {
  /** @type {Language} */
  language = 'en';
  #texts;

  /** @param {Installed['texts']} [texts] */
  constructor(texts) {
    this.#texts = texts;
  }

  /**
   * @param {string} key
   * @param {Record<string, string>} [values]
   */
  say(key, values = {}) {
    const text = this.#texts?.[this.language]?.[key] ?? 'idlecompact is damaged. Run `idlecompact doctor`.';
    return text.replace(/\{(\w+)\}/g, (_, name) => values[name] ?? '');
  }

  /**
   * @param {string} host
   * @param {string} cause
   * @param {'outage' | 'missing'} [sentence]
   */
  sayOutage(host, cause, sentence = 'outage') {
    return this.say(sentence, { host, cause: cause.replace(/\p{Cc}/gu, ' ').slice(0, 500) });
  }
}
