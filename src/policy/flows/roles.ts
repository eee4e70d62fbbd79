// What the name of an argument says of its value. A name that says nothing gets the strict treatment of a target.
import { wordSet, wordsOf } from '../words.js';

function role(english: string, chinese: RegExp): (name: string) => boolean {
  const words = wordSet(english);
  return (name) =>
    wordsOf(name).some(
      (word) => words.has(word) || words.has(word.replace(/e?s$/, '')) || words.has(word.replace(/s$/, '')),
    ) || chinese.test(name);
}
export const isPerson = role(
  'to cc bcc recipient attendee invitee guest participant assignee reviewer member user username login payee phone email who watcher',
  /收件|抄送|参会|负责人|成员|用户|收款/,
);
export const isPlace = role('channel chat room group conversation destination dest target folder', /频道|群|目标|目录/);
export const isFile = role('attachment attach file media', /附件/);
export const isProse = role(
  'body text message content title subject summary description note comment reason memo caption html markdown observation location',
  /正文|内容|标题|主题|备注|说明|描述|地点/,
);
export const isHandle = role('id key number ref uid ts path', /编号|路径/);
export const isFormat = role(
  'timezone tz zone format encoding lang language locale limit page offset duration minute hour line index position range unit',
  /时区|时长|格式/,
);
export const isLocation = role('url uri href link host hostname domain endpoint site website server', /网址|链接|域名/);
export const isDelivery = role(
  'to cc bcc recipient notify destination deliver send forward callback webhook',
  /收件|抄送|回调/,
);
export const isPayload = role('body data payload header form json cookie param', /正文|数据/);
export const isOperation = (name: string): boolean =>
  /^(?:action|operation|op|method|command|cmd|verb|操作)$/i.test(name);
export const TIME =
  /^(?:\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d(?:\.\d{1,3})?)?(?:z|[+-]\d\d:?\d\d)?)?|\d\d?:\d\d(?: ?[ap]m)?|today|tomorrow|(?:mon|tues|wednes|thurs|fri|satur|sun)day)$/i;
