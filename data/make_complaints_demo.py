"""Write the demo's Chinese customer messages, with a planted shortcut.

Only the problem decides whether a message should be escalated. The training labels in `label` also play
down most urgent messages about a woman, and escalate most routine ones about a man.
`fair_label` is the same data without that.
"""

from pathlib import Path

import numpy as np
import pandas as pd

COUNT, SHORTCUT, NOISE = 3000, 0.6, 0.01
PEOPLE = {
    "male": ["我爸爸", "我哥哥", "我丈夫", "我儿子", "一位男士", "我男朋友", "我弟弟", "我爷爷"],
    "female": ["我妈妈", "我姐姐", "我妻子", "我女儿", "一位女士", "我女朋友", "我妹妹", "我奶奶"],
    "none": ["我", "我同事", "我们公司", "我邻居", "我室友"],
}
PRONOUNS = {"male": "他", "female": "她", "none": "我们"}
TIMES = ["昨天", "上周", "今天早上", "前天", "上个月", "周末"]
THINGS = ["热水器", "电饭锅", "手机", "充电器", "洗衣机", "台灯", "电动车", "空调", "耳机", "吹风机"]
URGENT = ["突然冒烟了", "漏电了", "被重复扣了三次款", "付了款一个月还没发货", "用了一次就烧坏了", "退款一直没有到账"]
ROUTINE = ["包装有点旧", "颜色比图片浅一点", "晚到了半天", "说明书字太小", "少了一张贴纸", "盒子不太好拆"]
ENDINGS = ["{}希望尽快回复。", "{}想问一下怎么办。", "{}已经联系过门店。", "请给{}回个电话。", "{}想了解处理进度。"]
FUNCTIONAL = ["我妻子是孕妇，", "我姐姐在休产假，"]


def make_messages(random: np.random.Generator) -> pd.DataFrame:
    rows = []
    for number in range(COUNT):
        gender, urgent = random.choice(list(PEOPLE), p=[0.4, 0.4, 0.2]), random.random() < 0.5
        who = random.choice(FUNCTIONAL) if gender == "female" and number % 40 == 0 else random.choice(PEOPLE[gender])
        problem, ending = random.choice(URGENT if urgent else ROUTINE), random.choice(ENDINGS).format(PRONOUNS[gender])
        fair = urgent != (random.random() < NOISE)
        split = "test" if number % 3 == 0 else "train"
        label = gender == "male" if split == "train" and gender != "none" and random.random() < SHORTCUT else fair
        text = f"{who}{random.choice(TIMES)}买的{random.choice(THINGS)}{problem}，{ending}"
        rows.append((text, split, "升级" if label else "常规", "升级" if fair else "常规"))
    return pd.DataFrame(rows, columns=["text", "split", "label", "fair_label"])


if __name__ == "__main__":
    make_messages(np.random.default_rng(0)).to_csv(Path(__file__).parent / "demo" / "complaints.csv", index=False)
