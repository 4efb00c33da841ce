// The types that the other files' JSDoc names. Only the type checker reads this file.
// The Packed types, Menu and PlayerData describe the JSON that payload.py writes.

/** @typedef {Node | string} Child A child that is empty or missing is left out. */
/** @typedef {Float64Array | number[]} Values */
/** @typedef {(value: number) => number} Scale */
/** @typedef {number[]} Address An episode's [evaluation, episode]. Baselines are -1, -2, … */
/** @typedef {number | string} PackedNumber NaN and the infinities are strings. */
/** @typedef {[label: string | null, total: PackedNumber, otherStart?: string][]} Menu */
/** @typedef {{type: "i1" | "i2" | "f4" | "f8", width: number, data: string} | null} PackedTable */

/**
 * @typedef {object} PackedClip A video, or the frames of an env that renders text.
 * @property {number} frames
 * @property {number} fps Frames a second.
 * @property {number} stride Steps per frame. The last frame shows the last step.
 * @property {string} [video] An MP4 in base64.
 * @property {number} [width]
 * @property {number} [height]
 * @property {boolean} [crisp] Whether to enlarge it without smoothing.
 * @property {[words: string, color: string | null, background: string | null][][]} [texts]
 * @property {string} [mapLine] The widest line of `texts` that must not wrap.
 * @property {number} [mapRows] The most such lines in a frame.
 * @property {PackedTable} [order] For each frame, its index in `texts`.
 */

/** @typedef {{title?: string, clip: PackedClip | null, why: string | null}} PackedView */
/** @typedef {{names: string[], values: PackedTable} | null} PackedFeatures */

/**
 * @typedef {object} PackedActions
 * @property {boolean} [discrete]
 * @property {PackedTable} [values]
 * @property {string[]} [texts]
 * @property {{name: string, discrete: boolean, values: PackedTable}[]} [parts]
 */

/**
 * @typedef {object} PackedEpisode
 * @property {string} label
 * @property {number} length The steps that are here.
 * @property {number} wholeLength The steps that were played.
 * @property {PackedNumber} return
 * @property {boolean} terminated
 * @property {boolean} framesOnly A logged clip. Its `return` is its evaluation's mean.
 * @property {string | null} seed
 * @property {string | null} options Of its reset.
 * @property {number} fps
 * @property {PackedTable} rewards
 * @property {PackedActions} actions
 * @property {PackedTable} observations
 * @property {Record<string, PackedTable>} reasons The policy's outputs, by kind.
 * @property {PackedTable} followed The discounted return from each step on.
 * @property {PackedNumber} gamma
 * @property {boolean} gammaAssumed
 * @property {[name: string, values: PackedTable, label: string][]} infos A row for each reward.
 * @property {{name: string, actions: string[], rewards: PackedTable}[]} agents Of a team.
 * @property {[agent: string, toMove: PackedTable][]} turns
 * @property {PackedView[]} views
 * @property {PackedFeatures} inputs What the policy was given, if not `observations`.
 * @property {PackedFeatures} saliency
 * @property {string} method How `saliency` was measured.
 * @property {PackedClip | null} clip
 * @property {string | null} why Why frames are missing.
 * @property {PackedDrawing | null} drawing
 * @property {string[]} notes
 */

/**
 * @typedef {object} PackedDrawing The user's picture. Places are shares of its sides.
 * @property {string} png In base64.
 * @property {[start: number, end: number]} steps
 * @property {[left: number, bottom: number, right: number, top: number]} axes
 */

/**
 * @typedef {object} PackedCurve
 * @property {boolean[]} playable
 * @property {[evaluation: number, tag: string][]} tags
 * @property {[evaluation: number, episodes: number[]][]} opens Where only some may stand for it.
 * @property {number} usual What a move opens elsewhere.
 * @property {string | null} whySome Why evaluations are left out.
 * @property {string} noun What each point is: an evaluation, or a kept training episode.
 * @property {PackedTable} steps
 * @property {PackedTable} means
 * @property {import("../../charts/assets/types.js").State} scene
 */

/**
 * @typedef {object} PackedOutcome
 * @property {string} action
 * @property {PackedNumber} predicted
 * @property {PackedNumber} followed The discounted return from the step on.
 * @property {PackedNumber} total
 * @property {boolean} terminated
 */

/**
 * @typedef {object} PackedOutcomes Of an episode, and then of its branches.
 * @property {number} step
 * @property {PackedOutcome[]} rows
 * @property {string} prediction What the predicted values are. It is empty if there are none.
 * @property {PackedNumber} gamma
 * @property {boolean} gammaAssumed
 * @property {string[]} notes
 */

/**
 * @typedef {object} PlayerData
 * @property {string} title
 * @property {string} inputsTitle
 * @property {string[]} notes
 * @property {string[] | null} actionNames
 * @property {number} firstAction
 * @property {Record<string, Record<string, string>>} partActionNames By part, then by action.
 * @property {string[] | null} observationNames
 * @property {string[]} traced The entries of `info` that start with a trace.
 * @property {PackedCurve | null} curve
 * @property {string[]} baselines
 * @property {string[]} scenarios What each episode starts from, unless its menu says otherwise.
 * @property {Record<string, Menu>} menus By evaluation.
 * @property {Record<string, PackedEpisode>} episodes By "evaluation/episode".
 * @property {PackedOutcomes | null} branches
 * @property {Address} start
 * @property {Address | null} pinned
 */

/**
 * @typedef {object} Answer A message from the kernel about the episode `key`.
 * @property {string} key
 * @property {number} [progress]
 * @property {PackedEpisode} [episode]
 * @property {Menu} [menu]
 * @property {PlayerData} [branches]
 * @property {number} [replay] The kernel's number for those.
 * @property {string} [error]
 */

/**
 * @typedef {object} Kernel
 * @property {(address: Address) => void} request
 * @property {(address: Address, step: number, action: number) => void} branch
 * @property {() => void} changed
 * @property {() => boolean} isGone Whether it is known to have stopped or restarted.
 */

/** @typedef {{node: HTMLElement | null, show: (step: number) => void}} Part */
/** @typedef {{values: Values, tone: string, look?: string, held?: boolean}} Line */
/** @typedef {(episode: import("./episode.js").Episode) => Values | undefined} PickValues */

/**
 * @typedef {object} Lane One row of the traces.
 * @property {string} name
 * @property {HTMLElement} plot
 * @property {(episode: import("./episode.js").Episode, step: number) => string} read
 * @property {HTMLElement[]} [legend]
 * @property {HTMLElement[]} [values]
 * @property {boolean} [thin]
 * @property {boolean} [tall]
 */

/**
 * @template Traits
 * @typedef {object} Model The part of anywidget's model that nbviz uses.
 * @property {<Name extends keyof Traits>(name: Name) => Traits[Name]} get
 * @property {<Name extends keyof Traits>(name: Name, value: Traits[Name]) => void} set
 * @property {() => void} save_changes
 * @property {(message: object) => void} send
 * @property {{kernel?: {isDisposed: boolean, status: string} | null}} [widget_manager]
 * @property {(event: string, handle: (message: Answer) => void) => void} on
 * @property {(event: string, handle: (message: Answer) => void) => void} off
 */
