import type { JsonObject } from '../../lib/json.js';
import type { CallContext, Plan } from '../../types/tools.js';
import { badArguments, requiredText } from '../arguments.js';
import { namedEncoding } from '../files/encoding.js';
import { locateFile } from '../files/missing.js';
import type { Kit } from '../kit.js';
import { rewrite } from './draft.js';
import { type Edit, planEdit } from './plan.js';

export async function planWrite(args: JsonObject, context: CallContext, kit: Kit): Promise<Plan> {
  const given = requiredText(args, 'path');
  const content = requiredText(args, 'content');
  if (given.endsWith('/')) throw badArguments(`${given} names a folder. Give the path of a file.`);
  const target = await locateFile(given, context, kit);
  let bytesWritten = 0;
  const edit: Edit = {
    targets: [target],
    reads: false,
    encoding: await namedEncoding(args),
    async compose(draftOf) {
      const draft = await draftOf(target);
      rewrite(draft, content, kit);
      bytesWritten = draft.after?.length ?? 0;
    },
    report: ([made]) => ({ bytes_written: bytesWritten, dirs_created: Boolean(made?.newFolders.length) }),
  };
  return planEdit(edit, context, kit);
}
