// A request's own page.
"use strict";
/* global hold, onPage, saveDraft, underLeadingClick */

onPage(() => {
  // A second tap on the link that led here must not decide the request.
  if (underLeadingClick("#call-actions")) hold("#call-actions button");

  // A refused answer comes back in a part that the stream draws again without it.
  for (const field of document.querySelectorAll(".own-thread textarea")) if (field.value) saveDraft(field);
});
