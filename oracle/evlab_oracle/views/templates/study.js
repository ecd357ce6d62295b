// The page of a check or a sweep, whose charts come ready from views/study.py.

const studies = JSON.parse(document.getElementById("data").textContent);

whenResized(() =>
  all("article").forEach((article, index) => {
    const holder = article.querySelector(".charts");
    holder.replaceChildren(...studies[index].map((each) => chart(each, chartWidth(holder))));
    arrangeTables(article.querySelector(".tables"), []);
  }),
);
