// A second tap on the link that led to a request's page must not decide the request.
"use strict";
/* global hold, underLeadingClick */

if (underLeadingClick("#call-actions")) hold("#call-actions button");
